"""Internal. Writes what Kueue's controller would, so that kubectl shows how workloads and queues stand.

`writer` takes the daemon's reports and the cluster's events, and notes which objects may be out of date.
`writes` brings each up to date from the latest report, beside the executor and never in its way.
"""
