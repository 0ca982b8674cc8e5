apiVersion: 1
providers:
  - name: newsreel
    type: file
    disableDeletion: true
    allowUiUpdates: false
    options:
      path: /etc/grafana/dashboards
