import sys

from mmie.cli import main

sys.exit(main())
