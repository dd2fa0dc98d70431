# From the repository's root:
#   CGO_ENABLED=0 go build -o /tmp/kv/ ./examples/sidecar/...
#   docker build -t spindle-kv:dev -f examples/sidecar/Dockerfile /tmp/kv
FROM scratch
COPY kvserver kvclient /
