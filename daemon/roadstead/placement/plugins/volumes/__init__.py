"""Internal. The four volume filters, and the ledger that they share."""
