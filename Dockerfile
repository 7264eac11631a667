# Two targets: `server`, which has no torch, and `worker`, for a CPU or an NVIDIA card.
FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/src/constraints.txt PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --create-home stepwell \
 && install -d -o stepwell /data/files /data/home
WORKDIR /src
COPY pyproject.toml constraints.txt deploy/requirements.py ./
RUN python requirements.py server > server.txt && pip install -r server.txt

FROM base AS server
COPY . .
RUN pip install --no-deps .
WORKDIR /home/stepwell
USER stepwell
EXPOSE 8000
CMD ["stepwell", "serve", "--host", "0.0.0.0", "--workers", "0"]

FROM base AS worker
RUN python requirements.py worker > worker.txt && pip install -r worker.txt
COPY . .
RUN pip install --no-deps .
WORKDIR /home/stepwell
USER stepwell
CMD ["stepwell", "worker"]
