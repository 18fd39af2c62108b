# From the repository's root: docker build -f deploy/Dockerfile -t splav .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /out/splav ./cmd/splav \
    && mkdir -p /out/lib/splav

FROM scratch
# The system's authorities, for an OIDC key set.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/splav /splav
COPY --from=build --chown=65532:65532 /out/lib /var/lib
USER 65532:65532
ENV SPLAV_DATA_DIR=/var/lib/splav/data
VOLUME /var/lib/splav
# Clients, peers and HTTP.
EXPOSE 9092 9192 8081
ENTRYPOINT ["/splav"]
CMD ["serve"]
