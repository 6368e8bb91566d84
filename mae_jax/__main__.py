import sys

from mae_jax.cli import main

sys.exit(main())
