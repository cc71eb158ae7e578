"""The values that options may take. The launcher checks them too, so this imports nothing."""

PRECISIONS = "exact", "fp16", "int8"
MAX_THREADS = 1024
