"""GStreamer's RTSP server on the loopback, for Debian's own Python. It prints its port once it listens.

usage: /usr/bin/python3 rtsp_server.py PORT SOURCE [USER PASSWORD]

The source is an MP4 with H.264, or "camera" for an endless test picture. Its path is /live.
"""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

CAMERA = (
    "videotestsrc is-live=true ! video/x-raw,format=I420,width=160,height=120,framerate=25/1 ! jpegenc ! rtpjpegpay"
)


def main(port, source, *login):
    Gst.init(None)
    server, factory = GstRtspServer.RTSPServer(address="127.0.0.1", service=port), GstRtspServer.RTSPMediaFactory()
    pipeline = CAMERA if source == "camera" else f'filesrc location="{source}" ! qtdemux ! rtph264pay pt=96'
    factory.set_launch(f"( {pipeline} name=pay0 )")
    if login:
        token, auth = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
        token.set_string("media.factory.role", "user")
        auth.add_basic(GstRtspServer.RTSPAuth.make_basic(*login), token)
        server.set_auth(auth)
        rights = "user,media.factory.access=true,media.factory.construct=true"
        factory.add_role_from_structure(Gst.Structure.new_from_string(rights))
    server.get_mount_points().add_factory("/live", factory)
    if not server.attach(None):
        sys.exit(f"cannot listen on port {port}")
    print(server.get_bound_port(), flush=True)
    GLib.MainLoop().run()


if __name__ == "__main__":
    main(*sys.argv[1:])
