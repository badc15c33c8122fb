# Prometheus rules for spectrad. docs/how-to/troubleshoot.md says what to do about each.
groups:
  - name: spectrad
    rules:
      - alert: SpectradUnreachable
        expr: up{job="spectrad"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "spectrad on {{ $labels.instance }} does not answer"}
      - alert: SpectradDown
        expr: sum without (status) (spectrad_health{status=~"down|starting"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "spectrad on {{ $labels.instance }} has no device that runs"}
      - alert: SpectradSamplesDropped
        expr: increase(spectrad_samples_dropped_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.stream }} has lost samples: {{ $labels.cause }}"}
      - alert: SpectradFileFailing
        expr: spectrad_output_failing == 1 or increase(spectrad_output_samples_lost_total{cause="disk_full"}[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.stream }}/{{ $labels.product }} cannot write its {{ $labels.output }}"}
      - alert: SpectradProductSwitchedOff
        expr: spectrad_products_switched_off > 0
        labels: {severity: critical}
        annotations: {summary: "a product of {{ $labels.stream }} kills workers, and is switched off"}
      - alert: SpectradInputFailed
        expr: spectrad_stream_state{state="failed"} == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.stream }} cannot read its input"}
      - alert: SpectradDeviceQuarantined
        expr: spectrad_device_state{state="quarantined"} == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.device }} on {{ $labels.instance }} keeps failing"}
      - alert: SpectradDeviceRestarting
        expr: increase(spectrad_device_restarts_total[15m]) >= 3
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.device }} on {{ $labels.instance }} has lost several workers"}
      - alert: SpectradWorkerUnkillable
        expr: spectrad_device_unkillable_workers > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "a worker of {{ $labels.device }} on {{ $labels.instance }} is stuck in its driver"}
      - alert: SpectradGpuNeedsRepair
        expr: spectrad_gpu_needs_repair == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.device }} on {{ $labels.instance }} needs a reset or a reboot"}
      - alert: SpectradGpuSlowedDown
        expr: spectrad_gpu_throttled{cause!="power_cap"} == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.device }} on {{ $labels.instance }} is slowed down: {{ $labels.cause }}"}
      - alert: SpectradGpuMemoryErrors
        expr: delta(spectrad_gpu_ecc_uncorrected[1h]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.device }} on {{ $labels.instance }} has had errors in its memory that were not corrected"}
      - alert: SpectradGpuLinkNarrow
        expr: spectrad_gpu_pcie_width < spectrad_gpu_pcie_max_width
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.device }} on {{ $labels.instance }} uses only some of its PCIe lanes"}
      - alert: SpectradRingFilling
        expr: spectrad_ring_fill_ratio > 0.8
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stream }} comes in faster than it goes out"}
      - alert: SpectradInputDiscarding
        expr: spectrad_stream_state{state="dropping"} == 1 unless on (instance, stream) increase(spectrad_samples_dropped_total{cause="ring_full"}[5m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stream }} cannot use what its sender sends"}
      - alert: SpectradStreamBehind
        expr: spectrad_lag_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stream }} is far behind its source"}
      - alert: SpectradStreamSilent
        expr: spectrad_stream_silent == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stream }} has had no samples for longer than its idle_timeout"}
      - alert: SpectradReaderSlow
        expr: increase(spectrad_output_samples_lost_total{cause="slow_reader"}[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "a reader of {{ $labels.stream }}/{{ $labels.product }} misses results"}
      - alert: SpectradReloadRefused
        expr: spectrad_last_reload_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "spectrad on {{ $labels.instance }} runs another configuration than its file has"}
