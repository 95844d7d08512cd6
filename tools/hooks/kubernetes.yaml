# A job in one pod that outlasts evictions. Usage: kubectl apply -f kubernetes.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: simulation
spec:
  podReplacementPolicy: Failed # the old pod has gone before the next one starts
  podFailurePolicy:
    rules:
      - action: Ignore # a stop at a snapshot does not count as a failure
        onExitCodes: {operator: In, values: [85]}
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 120 # longer than a checkpoint takes
      hostUsers: false # which an unmasked /proc needs
      containers:
        - name: simulation
          image: simulation
          workingDir: /work
          # No shell in front, so that SIGTERM reaches mpirun.
          command: [mpirun, --checkpoint-dir, ckpt, --resume, --checkpoint-interval, 30m, -n, "2", simulation]
          securityContext:
            runAsUser: 1000
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          volumeMounts: [{name: work, mountPath: /work}]
      volumes: [{name: work, persistentVolumeClaim: {claimName: simulation}}]
