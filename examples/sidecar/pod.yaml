# An application with the store beside it. The two get shared memory because they
# meet at a socket file in a volume that both mount. Dockerfile builds the image.
apiVersion: v1
kind: Pod
metadata:
  name: kv-example
spec:
  terminationGracePeriodSeconds: 30 # more than the server's -grace
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001 # one user for both, since connecting takes write permission
    runAsGroup: 10001
  volumes:
    - name: socket
      emptyDir: {}
  initContainers:
    # With restartPolicy Always, an init container is a sidecar (Kubernetes 1.29 and
    # later): it starts before the application, and gets SIGTERM after that has ended.
    - name: kv
      image: spindle-kv:dev
      restartPolicy: Always
      command: ["/kvserver", "-listen=unix:/run/kv/kv.sock", "-grace=20s"]
      readinessProbe:
        exec:
          command: ["/kvclient", "-dial=unix:/run/kv/kv.sock", "-timeout=2s", "ready"]
        periodSeconds: 5
        timeoutSeconds: 3
      volumeMounts:
        - name: socket
          mountPath: /run/kv
  containers:
    - name: app
      image: spindle-kv:dev
      command: ["/kvclient", "-dial=unix:/run/kv/kv.sock", "count", "visits"]
      volumeMounts:
        - name: socket
          mountPath: /run/kv
