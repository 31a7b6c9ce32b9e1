# Revoca with the server set alone. docs/deployment.md says how to use it, and that it has never been built.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python -m venv /opt/revoca
WORKDIR /source
COPY requirements-server.txt .
RUN /opt/revoca/bin/pip install --no-cache-dir --only-binary=:all: -r requirements-server.txt
COPY . .
RUN /opt/revoca/bin/pip install --no-cache-dir --no-deps .

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /nonexistent revoca \
    && install -d -o revoca -g revoca /data
COPY --from=build /opt/revoca /opt/revoca
# `init` downloads the face models into HF_HOME, and the run keeps its own copy.
ENV PATH=/opt/revoca/bin:$PATH \
    HF_HOME=/tmp/huggingface \
    HEALTH_URL=http://127.0.0.1:8000/healthz
# A number, so that an orchestrator can tell that it is not root.
USER 10001:10001
WORKDIR /data
EXPOSE 8000
# It asks this container itself, so it takes no proxy, and no certificate would name the address.
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python", "-I", "-c", "import os, ssl, urllib.request as u; u.build_opener(u.ProxyHandler({}), u.HTTPSHandler(context=ssl._create_unverified_context())).open(os.environ['HEALTH_URL'], timeout=8)"]
ENTRYPOINT ["revoca"]
CMD ["--help"]
