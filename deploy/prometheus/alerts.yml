# docs/monitoring.md says what to do about each. Links are judged by what their agents report, so
# these alerts go on working while the controller is down.
groups:
  - name: qtrunk-links
    rules:
      - alert: QtrunkLinkStarved
        expr: max by (link) (qtrunk_agent_link_state{state="starved"}) == 1
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "Link {{ $labels.link }} is out of QKD keys" }

      - alert: QtrunkLinkBlocked
        expr: max by (link) (qtrunk_agent_link_state{state="blocked"}) == 1
        for: 10s
        labels: { severity: critical }
        annotations: { summary: "Link {{ $labels.link }} sends nothing" }

      - alert: QtrunkLinkDown
        expr: max by (link) (qtrunk_agent_link_state{state="down"}) == 1
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "Link {{ $labels.link }} has lost its peer or its engine" }

      - alert: QtrunkLinkWithoutQkd
        expr: max by (link) (qtrunk_agent_link_without_qkd) == 1
        labels: { severity: critical }
        annotations: { summary: "Link {{ $labels.link }} uses keys that hold no QKD key" }

      - alert: QtrunkLinkUnprotected
        expr: max by (link, cipher) (qtrunk_agent_link_cipher_info{cipher=~"plain|xor"})
        labels: { severity: critical }
        annotations: { summary: "Link {{ $labels.link }} uses {{ $labels.cipher }}, which protects nothing" }

      - alert: QtrunkFailedTags
        expr: sum by (link, node) (increase(qtrunk_agent_line_dropped_cells_total{cause="bad_tag"}[5m])) > 0
        labels: { severity: warning }
        annotations: { summary: "Cells of link {{ $labels.link }} fail their tags at {{ $labels.node }}" }

  - name: qtrunk-qkd
    rules:
      - alert: QtrunkHighQber
        expr: max by (span) (qtrunk_controller_span_qber_ratio) > 0.06
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "Span {{ $labels.span }} has a QBER of {{ $value | humanizePercentage }}" }

      - alert: QtrunkSpanDown
        expr: max by (span) (qtrunk_controller_span_enabled - qtrunk_controller_span_up) == 1
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "Span {{ $labels.span }} is started and yields no key" }

  - name: qtrunk-fleet
    rules:
      - alert: QtrunkPeerDown
        expr: max by (node, peer) (qtrunk_agent_peer_connected) == 0
        for: 30s
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.node }} has no channel to {{ $labels.peer }}" }

      - alert: QtrunkCertificateExpiring
        expr: >-
          min by (instance, purpose) (
            qtrunk_agent_certificate_expiry_timestamp_seconds
            or qtrunk_controller_certificate_expiry_timestamp_seconds
          ) - time() < 30 * 86400
        labels: { severity: warning }
        annotations: { summary: "The TLS files for {{ $labels.purpose }} at {{ $labels.instance }} end within 30 days" }

      - alert: QtrunkAgentAlarm
        # Some last only seconds. Failed tags have an alert of their own.
        expr: max by (node, line, alarm) (max_over_time(qtrunk_agent_alarm{alarm!="failed_tags"}[5m])) == 1
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.node }} raises {{ $labels.alarm }} on its line {{ $labels.line }}" }

      - alert: QtrunkAuditLogFailing
        expr: >-
          max by (instance) (
            qtrunk_agent_audit_failing == 1
            or increase(qtrunk_agent_audit_lost_entries_total[5m]) > 0
            or qtrunk_controller_audit_log_writable == 0
          )
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot write all of its audit log" }

      - alert: QtrunkScrapeFailing
        expr: max by (job, instance) (up{job=~"qtrunk-.+"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.job }} at {{ $labels.instance }} does not answer Prometheus" }
