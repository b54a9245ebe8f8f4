import sys

from nbdoctor.cli import main

sys.exit(main())
