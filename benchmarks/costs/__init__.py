"""What `bench.py` measures. Each measure takes a scratch folder, prints its rows, and says if it met its targets."""
