ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=scratch

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# Linked statically, so that the image needs nothing else. Naming the target keeps the flags away
# from procedural macros, which cannot be static.
RUN target=$(rustc --print host-tuple) \
 && RUSTFLAGS='-C target-feature=+crt-static -C strip=symbols' \
    cargo build --locked --profile dist --target "$target" --bin kube-provenance \
 && cp "target/$target/dist/kube-provenance" / \
 && rm -rf target

FROM ${RUNTIME_IMAGE}
# Give these with --build-arg. Only whoever publishes the image knows them.
ARG SOURCE_URL=""
ARG REVISION=""
LABEL org.opencontainers.image.title="kube-provenance" \
      org.opencontainers.image.description="A Kubernetes admission webhook that marks each copied resource with where it came from" \
      org.opencontainers.image.version="0.3.0" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.source="${SOURCE_URL}" \
      org.opencontainers.image.revision="${REVISION}"
COPY --from=build /kube-provenance /kube-provenance
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/kube-provenance"]
CMD ["serve"]
