# From the top of the clone: docker build -f deploy/container/Dockerfile -t roadstead .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY pyproject.toml requirements.txt README.md /src/
COPY schemas/roadstead_schemas /src/schemas/roadstead_schemas
COPY daemon /src/daemon
RUN python3 -m venv /opt/roadstead \
    && /opt/roadstead/bin/pip install --no-cache-dir -q -c /src/requirements.txt "/src[kubernetes]" \
    && /opt/roadstead/bin/pip uninstall -q -y pip setuptools

FROM ${BASE}
COPY --from=build /opt/roadstead /opt/roadstead
COPY deploy/container/healthcheck.py /opt/roadstead/healthcheck.py
RUN install -d -o 65532 -g 65532 -m 700 /var/lib/roadstead
ENV PATH=/opt/roadstead/bin:/usr/local/bin:/usr/bin:/bin
ENV ROADSTEAD_STATE_DIR=/var/lib/roadstead
ENV ROADSTEAD_HTTP=0.0.0.0:9470
USER 65532:65532
VOLUME /var/lib/roadstead
EXPOSE 9470
HEALTHCHECK --interval=15s --timeout=10s --start-period=5m CMD ["python3", "/opt/roadstead/healthcheck.py"]
STOPSIGNAL SIGTERM
ENTRYPOINT ["roadstead"]
CMD ["run"]
