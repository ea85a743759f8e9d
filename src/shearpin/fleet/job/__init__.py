"""The process of one attempt: it clones, calls the same `launch` as `shearpin run`, and pushes. No Temporal."""
