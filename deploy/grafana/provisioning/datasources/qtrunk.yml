apiVersion: 1

datasources:
  - name: Prometheus
    uid: qtrunk-prometheus
    type: prometheus
    access: proxy
    url: ${PROMETHEUS_URL}
    jsonData:
      timeInterval: 2s # the scrape interval, from which Grafana works out $__rate_interval
