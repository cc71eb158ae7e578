# Cross-compiles pineon for aarch64 and runs its tests under QEMU, with neither binfmt nor privileges.
#
#   docker build -f docker/Dockerfile -t pineon-aarch64 .
#   docker run --rm pineon-aarch64
ARG BASE=debian:bookworm-slim
FROM ${BASE}

ENV PINEON_DEV_HOME=/opt/pineon
WORKDIR /src/pineon
COPY docker/provision.sh docker/
COPY tools/requirements/build.txt tools/requirements/pytest.txt tools/requirements/
RUN docker/provision.sh toolchain arm64 \
    && docker/provision.sh root bookworm arm64 \
    && rm -rf /var/lib/apt/lists/* /root/.cache/pip

COPY . .
CMD ["./dev", "test", "arm", "--no-docker", "--no-oracles"]
