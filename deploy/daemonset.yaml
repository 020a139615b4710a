# Keeps the last day of every node in its /var/lib/prof, one recording a minute.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: prof
  namespace: prof
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: prof}
  template:
    metadata:
      labels: {app.kubernetes.io/name: prof}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      # To see the node's processes. Their files, and the runtime's files with the names of pods,
      # are reached through /proc, so they need no mount.
      hostPID: true
      containers:
        - name: prof
          image: prof:0.1.0
          args: [record, --sampler, perf, -a, --rotate, 1m, --keep, "1440", -o, /var/lib/prof]
          env:
            # Recordings carry the node's name, not this pod's.
            - name: PROF_HOST
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            # To feed Pyroscope or Grafana Alloy as well, give its URL: http://pyroscope.NAMESPACE:4040
            - name: PROF_PUSH_URL
              value: ""
            # USER:PASSWORD or a token, and X-Scope-OrgID, if the store wants them:
            # kubectl create secret generic prof-push -n prof --from-file=auth --from-file=tenant
            - name: PROF_PUSH_AUTH
              valueFrom:
                secretKeyRef: {name: prof-push, key: auth, optional: true}
            - name: PROF_PUSH_TENANT
              valueFrom:
                secretKeyRef: {name: prof-push, key: tenant, optional: true}
          resources:
            # More CPU than the recorder uses. On a busy node the request decides how soon it runs,
            # and with 20m it loses samples there.
            requests: {cpu: 100m, memory: 128Mi}
            # No limit on CPU: a throttled recorder loses samples.
            limits: {memory: 1Gi}
          securityContext:
            # Kubernetes gives capabilities only to root.
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                # To sample every CPU, to see cgroup paths from outside the pod's cgroup namespace,
                # and to load the BPF program for Python, Ruby and PHP. PERFMON allows only the
                # first, and not on Debian's or Ubuntu's kernels.
                - SYS_ADMIN
                # The seccomp profile of CRI-O 1.31 to 1.35 allows perf events only with this one.
                - PERFMON
                # To read other processes' mappings and root directories in /proc, and the lines of
                # their Python and Ruby functions.
                - SYS_PTRACE
                # To read programs that only their owner may read.
                - DAC_READ_SEARCH
                # To read the kernel's addresses in /proc/kallsyms.
                - SYSLOG
                # To lock the buffers of samples in memory, after root's other profilers and agents
                # have used up the allowance that they all share.
                - IPC_LOCK
            seccompProfile: {type: RuntimeDefault}
            # The default profiles of AppArmor and SELinux close other processes' /proc entries.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: recordings, mountPath: /var/lib/prof}
      volumes:
        # So that recordings outlive the pod.
        - name: recordings
          hostPath: {path: /var/lib/prof, type: DirectoryOrCreate}
