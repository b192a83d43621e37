// A real API server judges the manifests. It has no nodes, so no pod runs.
#include <unistd.h>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("a Kubernetes API server accepts the manifests under strict validation and restricted Pod Security") {
  const std::string tools = source_path(".cache/kubernetes/bin");
  SKIP_UNLESS(access((tools + "/kube-apiserver").c_str(), X_OK) == 0,
              "`scripts/setup slow` installs kube-apiserver if there is micromamba");
  World world(getuid());  // Another user may be unable to enter the checkout.
  world.environment["PATH"] = cat(tools, ':', world.environment["PATH"]);
  world.prepare("openssl genrsa -out sa.key 2048; echo 'test-token,admin,1,system:masters' >tokens.csv");
  Process etcd(world.launch({"bash", "-c", R"(exec etcd --data-dir data --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 &>etcd.log)"}));
  Process server(world.launch({"bash", "-c", R"(exec kube-apiserver --etcd-servers=http://127.0.0.1:2379 \
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs \
    --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-key-file=sa.key \
    --service-account-signing-key-file=sa.key --service-account-issuer=https://localhost \
    --service-cluster-ip-range=10.96.0.0/24 --allow-privileged &>server.log)"}));
  const std::string functions = R"sh(set -eo pipefail
    k() { kubectl -s https://127.0.0.1:6443 --certificate-authority certs/apiserver.crt --token test-token -n agents "$@"; }
    strict() { k create --validate=strict --warnings-as-errors "$@"; }
    pod_of() {
      k get job $1 -o json | python3 -c 'import json, sys
template = json.load(sys.stdin)["spec"]["template"]
json.dump({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": template["spec"]}, sys.stdout)'
    }
  )sh";
  const auto shell = [&](const std::string& script) { return world.outside(functions + script); };
  const auto succeeds = [&](const std::string& script) {
    const Outcome outcome = shell(script);
    INFO(script << '\n' << outcome.out << outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  };
  succeeds(
      R"(until k get --raw /readyz &>/dev/null; do ((SECONDS < 55)) || { tail server.log; exit 1; }; sleep 0.5; done
    k create namespace agents
    k label namespace agents pod-security.kubernetes.io/{enforce,warn}=restricted
    k create serviceaccount default)");

  world.write("ws/full.toml", R"(filesystem.deny_read = ["**/.env"]
    network.allow = ["a.test:443", "*.b.test", "*:80", "10.1.0.0/16:5432", "192.0.2.7", "2001:db8::/32", "0.0.0.0/0:22"]
    credential = [{env = "API_TOKEN", hosts = ["a.test"]}]
    environment.set.ODD = "\"\n---\nkind: x #\t\u0085\u2028\uffff\u007f é 😀"
    limits = {timeout = "10m", memory = "4GiB", processes = 512})");
  succeeds(R"sh(compile() { policyc compile --target kubernetes "$@"; }
    compile >policyc-job.yaml
    compile --name 123 --namespace agents --policy full.toml --image example.test/agent:1 \
      --runtime-class kata --runtime-handler kata -- sh -c $'a: "b"\n# c' no >123.yaml
    compile --name walled --runtime-class gvisor --runtime-handler runsc --pod-only --allow-host 10.1.0.0/16 >walled.yaml)sh");
  for (const std::string name : {"policyc-job", "123", "walled"}) {
    CHECK_THAT(succeeds(cat("strict -f ", name, ".yaml")), has(cat("job.batch/", name, " created")));
    // A Job only draws a warning. It is the pod that is refused.
    CHECK_THAT(succeeds(cat("pod_of ", name, " | strict --dry-run=server -f -")), has("pod/p created"));
  }

  CHECK(succeeds("k get job 123 -o jsonpath='{.spec.template.spec.containers[0].command[9]}'") == "a: \"b\"\n# c");
  CHECK(succeeds(
            R"(k get configmap -l app.kubernetes.io/instance=123 -o jsonpath='{.items[0].data.policy\.toml}' >back.toml
    policyc run --policy back.toml -- printenv ODD)") == "\"\n---\nkind: x #\t\u0085\u2028\uffff\x7f é 😀\n");

  const auto refusal = [&](const std::string& source, const std::string& edit) {
    const Outcome outcome = shell(cat(source, " | sed ", shell_word(edit), " | strict --dry-run=server -f -"));
    CHECK(outcome.status != 0);
    return outcome.err;
  };
  const std::string fresh = "policyc compile --target kubernetes --name control";
  CHECK_THAT(refusal(fresh, "s/readOnlyRootFilesystem/readOnlyRootFileSystem/"), has("unknown field"));
  CHECK_THAT(refusal(fresh, "s/allowPrivilegeEscalation: false/privileged: true/"), has("would violate PodSecurity"));
  CHECK_THAT(refusal("pod_of policyc-job", R"(s/"allowPrivilegeEscalation": false/"privileged": true/)"),
             has("forbidden: violates PodSecurity"));
}

}  // namespace policyc::test
