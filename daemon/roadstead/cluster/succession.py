"""How migration tells quota of a move."""

# The reason of its Evict. Such a pod is expected back, so its workload stays admitted.
MOVED = "Migrated"

# The topics of changes whose `new` is a reservation's stand-in.
# The pod in `old` has been evicted, and the reservation is for its replacement.
HANDED_ON = "ReservationHandedOn"
# The reservation has another heir, or none.
HEIR_CHANGED = "ReservationHeirChanged"
