"""Times `singularize` on table names that the seed chooses, and prints a checksum of its answers."""

import os
import random
import time
import zlib

from inflection import singularize

NOUNS = "users orders people children indices statuses buses queries wives series news matrices data"

draw = random.Random(os.environ.get("SHEARPIN_SEED"))
names = [f"t{draw.randrange(10**6)}_{draw.choice(NOUNS.split())}" for _ in range(800)]
began = time.process_time()
answers = [singularize(name) for name in names]
print(f"took {(time.process_time() - began) * 1000:.3f} ms")
print(f"checksum: {zlib.crc32(' '.join(answers).encode())}")
