FROM python:3.11.14-slim-bookworm

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 10001 newsreel \
    && install --directory --owner newsreel /log /results
USER 10001
WORKDIR /results
ENV PYTHONUNBUFFERED=1

ENTRYPOINT ["newsreel"]
CMD ["--help"]
