import sys

from pineon.cli import main

sys.exit(main())
