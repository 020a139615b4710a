# For the DaemonSet and for the pods of kubectl-prof. Whoever may create pods here, or exec into
# them, is as good as root on every node.
apiVersion: v1
kind: Namespace
metadata:
  name: prof
  labels:
    # The other levels of Pod Security refuse hostPID and the capabilities.
    pod-security.kubernetes.io/enforce: privileged
