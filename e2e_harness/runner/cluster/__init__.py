"""Run a suite on the workers of a dask.distributed cluster.

Dask brings membership, transport and TLS. The one queue stays with the runner, and on each Dask
worker scenarios run under the same workers as on one machine.
"""
