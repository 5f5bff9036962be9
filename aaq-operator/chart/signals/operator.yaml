alerts:
- name: AAQNoController
  severity: critical
  for: 10m
  expr: absent(leader_election_master_status{name="aaq-controller"} == 1)
  summary: No quota controller leads, so no gated pod starts.
- name: AAQNoServer
  severity: critical
  for: 5m
  expr: absent(up{job="aaq-prometheus-metrics", pod=~"aaq-server-.+"} == 1)
  summary: No webhook server can be scraped. Without one, gated namespaces can create no pods.
- name: AAQPodsWaitLong
  severity: info
  for: 5m
  expr: kube_application_aware_quota_longest_wait_seconds > 3600
  summary: A pod has waited for quota for an hour.
panels:
- title: Share of each quota in use
  unit: percentunit
  expr: topk(20, kube_application_aware_resourcequota{type="used"} / ignoring (type) (kube_application_aware_resourcequota{type="hard"} > 0))
- title: Waiting pods
  unit: short
  expr: kube_application_aware_resourcequota_waiting_pods > 0
- title: Waiting pods of cluster quotas
  unit: short
  expr: kube_application_aware_clusterresourcequota_waiting_pods > 0
- title: Wait until release, 99th percentile
  unit: s
  expr: histogram_quantile(0.99, sum by (le) (rate(kube_application_aware_quota_wait_seconds_bucket[5m])))
