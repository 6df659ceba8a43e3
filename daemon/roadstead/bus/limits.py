"""How much one message may hold."""

# RabbitMQ's own default.
MAX_MESSAGE_BYTES = 16 * 2**20
