# From the repository's root: docker build -f deploy/Dockerfile -t hivewright .
FROM rust:1.95-bookworm AS build
# "--no-default-features" leaves out the built-in model, and "--features otel" adds traces.
ARG CARGO_FLAGS=""
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked $CARGO_FLAGS && cp target/release/hivewright /usr/local/bin/

FROM debian:bookworm-slim
# bubblewrap is the sandbox where the container may make namespaces; elsewhere the kernel's Landlock is.
# The bundled skills run python3. Add what your own skills run.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl python3 tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/hivewright hivewright \
    && install -d -o hivewright -g hivewright -m 700 /var/lib/hivewright
COPY --from=build /usr/local/bin/hivewright /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/hivewright
ENV HIVEWRIGHT_HOME=/var/lib/hivewright HIVEWRIGHT_LISTEN=0.0.0.0:7420
VOLUME /var/lib/hivewright
EXPOSE 7420
ENTRYPOINT ["hivewright"]
CMD ["serve"]
