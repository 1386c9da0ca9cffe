FROM python:3.12-slim-bookworm AS build
ARG EXTRAS=demo,mujoco
COPY . /source
RUN python -m venv /opt/rollreel \
    && /opt/rollreel/bin/pip install --no-cache-dir \
        --constraint /source/constraints.txt "/source[${EXTRAS}]"

FROM python:3.12-slim-bookworm
# Mesa, so that environments draw with neither a display nor a GPU. ffmpeg comes in a wheel.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libegl1 libgl1 libgl1-mesa-dri libosmesa6 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home rollreel \
    && install -d --owner rollreel --group rollreel /data /project
COPY --from=build /opt/rollreel /opt/rollreel
ENV PATH=/opt/rollreel/bin:$PATH ROLLREEL_HOME=/data PYTHONUNBUFFERED=1
USER rollreel
WORKDIR /project
EXPOSE 8000
CMD ["rollreel", "serve", "--host", "0.0.0.0"]
