"""Internal. Moves running pods: reserves the new place first, and only then evicts.

a manifest, or a strategy's round -> Pending -> arbitrator -> Running -> Succeeded, Failed or Aborted
                                                              reserve, evict, follow the replacement
"""
