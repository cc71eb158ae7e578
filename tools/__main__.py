"""Builds, tests and times pineon. Each command installs what it needs, and says so."""

from __future__ import annotations

import argparse
import sys

from tools import bench, check, corpus, demo, digests, wheels
from tools.shell import Failure
from tools.targets import TARGETS


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("demo", help="cut a person out of a photo with the NEON kernels")
    command.set_defaults(main=lambda _: demo.main())

    command = commands.add_parser("corpus", help="fetch the published models and photos that the tests read")
    command.set_defaults(main=lambda _: corpus.main())

    command = commands.add_parser("test", help="run the linters and the tests", description=check.__doc__)
    check.add_options(command)
    command.set_defaults(main=check.main)

    command = commands.add_parser("digests", help="show that a change leaves every compiled model as it was")
    digests.add_options(command)
    command.set_defaults(main=digests.main)

    command = commands.add_parser("wheels", help="cross-compile the wheels and the sdist into dist/")
    command.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS))
    command.set_defaults(main=lambda options: wheels.main([TARGETS[name] for name in options.only]))

    command = commands.add_parser("bench", help="time workloads beside the peers", description=bench.__doc__)
    bench.add_options(command)
    command.set_defaults(main=bench.main)

    cut = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:cut] or ["--help"], argparse.Namespace(rest=arguments[cut + 1 :]))
    options.main(options)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except Failure as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
