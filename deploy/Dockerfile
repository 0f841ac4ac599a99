# From the repository's root: docker build -f deploy/Dockerfile -t countersign .
FROM rust:1.95-bookworm AS source
WORKDIR /src
COPY . .

FROM source AS build-gate
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --locked --profile dist --package countersign --bin countersign \
    && install -D -t /out target/dist/countersign

FROM source AS build-examples
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --locked --release --package countersign-examples --example subscriber --example workspace_module \
    && install -D -t /out target/release/examples/subscriber target/release/examples/workspace_module

FROM debian:bookworm-slim AS runtime
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home countersign
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/countersign/
# By number, so that Kubernetes can tell that it isn't root.
USER 10001:10001

FROM runtime AS examples
COPY --from=build-examples /out/ /usr/local/bin/

FROM runtime AS gate
COPY --from=build-gate /out/ /usr/local/bin/
ENV COUNTERSIGN_CONFIG=/etc/countersign/countersign.toml
EXPOSE 7400
CMD ["countersign", "--help"]
