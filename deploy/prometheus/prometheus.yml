# Paths start at this file's folder. docs/monitoring.md says what goes in each subfolder.
global:
  scrape_interval: 2s
  evaluation_interval: 2s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: qtrunk-agent
    scheme: https
    tls_config: { ca_file: agents/ca.pem, cert_file: agents/cert.pem, key_file: agents/key.pem }
    file_sd_configs:
      - files: [agents/targets.json]

  - job_name: qtrunk-controller
    scheme: https
    tls_config: { ca_file: controller/ca.pem }
    authorization: { credentials_file: controller/token }
    file_sd_configs:
      - files: [controller/targets.json]

  # Leave this job out on a real QKD network.
  - job_name: qtrunk-emulator
    scheme: https
    tls_config: { ca_file: emulator/ca.pem, cert_file: emulator/cert.pem, key_file: emulator/key.pem }
    file_sd_configs:
      - files: [emulator/targets.json]
