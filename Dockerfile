ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=scratch

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# Linked statically, so that the image needs nothing else. Naming the target keeps the flags away
# from procedural macros, which cannot be static.
RUN target=$(rustc --print host-tuple) \
 && RUSTFLAGS='-C target-feature=+crt-static -C strip=symbols' \
    cargo build --locked --release --target "$target" --bin kube-provenance \
 && cp "target/$target/release/kube-provenance" / \
 && rm -rf target

FROM ${RUNTIME_IMAGE}
COPY --from=build /kube-provenance /kube-provenance
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/kube-provenance"]
CMD ["serve"]
