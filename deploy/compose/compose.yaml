# RabbitMQ and the daemon on one machine. Both listen on loopback only, and the login is RabbitMQ's default,
# so `roadstead send` and `roadstead watch` work with no flags.
name: roadstead

services:
  rabbitmq:
    image: rabbitmq:4.2
    # RabbitMQ finds its stored queues by host name.
    hostname: rabbitmq
    ports: ["127.0.0.1:5672:5672"]
    volumes: [broker:/var/lib/rabbitmq]
    restart: unless-stopped
    healthcheck:
      # As root, the check could create the Erlang cookie first and lock the server out of it.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, -q, check_port_connectivity]
      interval: 5s
      timeout: 15s
      retries: 30

  roadstead:
    image: roadstead
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    environment:
      ROADSTEAD_AMQP_URL: amqp://guest@rabbitmq/
      ROADSTEAD_AMQP_PASSWORD: guest
      # Without one, only health and metrics are served.
      ROADSTEAD_HTTP_TOKEN: ${ROADSTEAD_HTTP_TOKEN:-}
    ports: ["127.0.0.1:9470:9470"]
    volumes: [state:/var/lib/roadstead]
    depends_on:
      rabbitmq: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 20s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  broker:
  state:
