# The peer in the speed benchmark. It checks that GPU counts are whole, that requests equal limits, and that some node
# in data.nodes has the resources, the labels and no untolerated taint. That is less than gpu-policy does.
package system

spec := input.request.object.spec

asked[resource] := sum(amounts) if {
	some resource in {"cpu", "memory", "nvidia.com/gpu"}
	amounts := [units.parse(container.resources.requests[resource]) | some container in spec.containers]
}

tolerated_keys := {toleration.key | some toleration in spec.tolerations}

some_node_fits if {
	some candidate in data.nodes
	every resource, amount in asked { amount <= units.parse(candidate.allocatable[resource]) }
	every label, value in object.get(spec, "nodeSelector", {}) { candidate.labels[label] == value }
	every taint in candidate.taints { taint.key in tolerated_keys }
}

problems contains "no node is large enough" if not some_node_fits

problems contains concat(" ", [container.name, "asks for a part of a GPU"]) if {
	some container in spec.containers
	count_of_gpus := units.parse(container.resources.limits["nvidia.com/gpu"])
	round(count_of_gpus) != count_of_gpus
}

problems contains concat(" ", [container.name, "has a request that is not its limit"]) if {
	some container in spec.containers
	request := container.resources.requests["nvidia.com/gpu"]
	not container.resources.limits["nvidia.com/gpu"] == request
}

main := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {
	"uid": input.request.uid,
	"allowed": count(problems) == 0,
	"status": {"message": concat(", ", problems)},
}}
