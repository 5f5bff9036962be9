{{- define "aaq-operator.workload" -}}
{{- if .Values.aaq.create }}
# The kubelet would expand dollar signs.
args:
- {{ printf "--aaq-spec=%s" (toJson .Values.aaq.spec | replace "$" "\\u0024") | quote }}
{{- end }}
{{- $secrets := list }}
{{- range .Values.imagePullSecrets }}{{ $secrets = append $secrets .name }}{{ end }}
{{- $monitorLabels := list }}
{{- range $key, $value := .Values.serviceMonitor.labels }}{{ $monitorLabels = append $monitorLabels (printf "%s=%s" $key $value) }}{{ end }}
env:
- {name: OPERATOR_VERSION, value: {{ include "quintet.version" . | quote }}}
- {name: AAQ_SERVER_IMAGE, value: {{ include "quintet.image" . | quote }}}
- {name: CONTROLLER_IMAGE, value: {{ include "quintet.image" . | quote }}}
- {name: PULL_POLICY, value: {{ .Values.image.pullPolicy }}}
- {name: IMAGE_PULL_SECRETS, value: {{ join "," $secrets | quote }}}
- {name: VERBOSITY, value: {{ .Values.verbosity | quote }}}
- {name: CONTROLLER_ARGS, value: {{ join " " .Values.controllerArgs | quote }}}
- {name: MONITORING_NAMESPACE, value: {{ .Values.monitoringNamespace | quote }}}
- {name: SERVICE_MONITOR_LABELS, value: {{ join "," $monitorLabels | quote }}}
- {name: LOG_FORMAT, value: {{ .Values.log.format }}}
# A selector is immutable, and this one lets the chart adopt the Deployment of KubeVirt's operator.
selector: {name: aaq-operator, operator.aaq.kubevirt.io: ""}
podLabels: {aaq.kubevirt.io: aaq-operator}
metricsPort: 8443
metricsScheme: https
{{- $name := include "quintet.name" . }}
{{- if .Values.certManager.enabled }}
# For the operator's metrics only. It issues the certificates of the server and the controller itself.
certificate: {flags: metrics}
metricsEndpoint: {tlsConfig: {serverName: {{ $name }}, ca: {secret: {name: {{ $name }}-tls, key: ca.crt}}}}
{{- else }}
# The operator's own listener has a self-signed certificate, made at start-up.
metricsEndpoint: {tlsConfig: {insecureSkipVerify: true}}
{{- end }}
leases: [aaq-operator-leader-election-helper]
{{- end }}
