"""This package lets a sandboxed job reach the hosts of the spec's `network`, and no others.

The sandbox gives the job no network at all. The gate, a process that starts the job and ends with it, stays outside
and makes the allowed connections for it. So a gate that fails leaves the network closed.

    gate        starts the job, and runs the servers below until it ends
    proxy       serves a program that honours the proxy variables
    direct      serves any other program, on Linux, through sockets that `namespace` makes
    outbound    makes the real connections that `allow_list` permits, through the user's own proxy if there is one
    refusals    tells the user which hosts were refused, as the gate logged them through `refusal_log`
    registries  lists the hosts that the entry `registries` stands for

The gate's Python starts without `site-packages`, so the modules that it loads may import only the standard
library, each other and `core.network_entries`.
"""
