# Both stages need the same Python, which the environment links to. This one has a compiler, for gunicorn's parser.
FROM python:3.11-bookworm AS build
ENV PIP_NO_CACHE_DIR=1
WORKDIR /src
# The environment has no pip of its own, so that the image carries only what runs.
RUN python -m venv --without-pip /opt/gpu-policy
COPY requirements.lock ./
RUN python -m pip --python /opt/gpu-policy install --no-deps -r requirements.lock
COPY pyproject.toml README.md ./
COPY webhook webhook
RUN python -m pip --python /opt/gpu-policy install --no-deps . \
    && python -m pip --python /opt/gpu-policy check

FROM python:3.11-slim-bookworm
COPY --from=build /opt/gpu-policy /opt/gpu-policy
ENV PATH=/opt/gpu-policy/bin:$PATH PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["gpu-policy"]
CMD ["--help"]
