"""How migration tells quota of a move. Each is the topic of a change whose `new` is the stand-in."""

# The pod in `old` has been evicted, and the reservation is for its replacement.
HANDED_ON = "ReservationHandedOn"
# The reservation has another heir, or none.
HEIR_CHANGED = "ReservationHeirChanged"
