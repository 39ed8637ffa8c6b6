# Values for the chart, to run the proxy in karmada-system with karmada-search's two Secrets.
proxy:
  enabled: true
  tlsSecret: karmada-search-cert
  cache: []
  extraArgs:
    - --kubeconfig=/etc/keelson/karmada/karmada.config
    - --members-from-karmada
    - --authentication-skip-lookup=false
  extraVolumes:
    - name: karmada
      secret: {secretName: karmada-search-config}
  extraVolumeMounts:
    - {name: karmada, mountPath: /etc/keelson/karmada, readOnly: true}
