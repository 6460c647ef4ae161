apiVersion: 1

providers:
  - name: qtrunk
    folder: qtrunk
    type: file
    options:
      path: /var/lib/qtrunk/dashboards
