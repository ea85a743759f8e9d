"""A small real project with three bugs, and a scripted agent that fumbles before it fixes them."""
