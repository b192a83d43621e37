#include "compiler/targets/kubernetes.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/sha256.h"
#include "base/text.h"
#include "compiler/policy/limits.h"
#include "compiler/targets/kubernetes_network.h"
#include "compiler/targets/kubernetes_policy.h"

namespace policyc {
namespace {

/// The domain is reserved, so a forgotten placeholder pulls nobody's image.
constexpr std::string_view kPlaceholderImage = "registry.invalid/replace-with-your-image";
constexpr std::string_view kPlaceholderCommand = "REPLACE-WITH-YOUR-COMMAND";

constexpr std::string_view kRestrictedPod = R"(      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: command
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          workingDir: /workspace
)";

/// A volume belongs to root, and git refuses a repository in somebody else's folder.
constexpr std::pair<std::string_view, std::string_view> kPodVariables[] = {{"HOME", "/home/agent"},
                                                                           {"GIT_CONFIG_COUNT", "1"},
                                                                           {"GIT_CONFIG_KEY_0", "safe.directory"},
                                                                           {"GIT_CONFIG_VALUE_0", "/workspace"}};

/// The restrictions that take `policyc run` to hold.
constexpr std::string_view kBeyondAPod[] = {"filesystem.deny_write", "filesystem.deny_read", "network.deny",
                                            "network.http",          "credential",           "environment.deny",
                                            "syscalls.deny"};

void require_dns_name(std::string_view flag, const std::string& name, bool may_have_dots = false) {
  const auto is_label = [](std::string_view label) {
    return label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos &&
           !label.starts_with('-') && !label.ends_with('-');
  };
  const std::vector<std::string_view> labels = split(name, '.');
  const auto dots = static_cast<size_t>(std::ranges::count(name, '.'));
  const bool has_shape = labels.size() == dots + 1 && (dots == 0 || may_have_dots);
  if (name.empty() || (name.size() <= 63 && has_shape && std::ranges::all_of(labels, is_label))) return;
  throw Error(cat(flag, ' ', in_quotes(name), ": write up to 63 lower-case letters, digits and inner hyphens"));
}

void require_valid_job(const KubernetesJob& job) {
  require_dns_name("--name", job.name);
  require_dns_name("--namespace", job.name_space);
  require_dns_name("--runtime-class", job.runtime_class, true);
  require_dns_name("--runtime-handler", job.runtime_handler);
  if (std::ranges::any_of(job.image, [](unsigned char letter) { return letter <= ' ' || letter > '~'; })) {
    throw Error(cat("--image ", in_quotes(job.image), ": an image's name is ASCII, without spaces"));
  }
  if (job.runtime_class.empty() && (job.pod_only || !job.runtime_handler.empty())) {
    throw Error(cat(job.pod_only ? "--pod-only" : "--runtime-handler", " needs --runtime-class"));
  }
  const std::string runtime = cat(job.runtime_class, ' ', job.runtime_handler);
  if (!job.pod_only && (runtime.find("gvisor") != std::string::npos || runtime.find("runsc") != std::string::npos)) {
    throw Error(
        "gVisor has no Landlock and no seccomp listener, so policyc run would refuse to start in this pod\n"
        "  add --pod-only to make the pod itself the wall, or choose a class with a Linux kernel, such as Kata");
  }
}

/// Kubernetes expands $(NAME) in commands and variables, and reads $$ as $.
std::string unexpanded_by_kubelet(std::string_view text) {
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("$(") || text.substr(at).starts_with("$$")) result += '$';
    result += text[at];
  }
  return result;
}

class ManifestWriter {
 public:
  ManifestWriter(const KubernetesJob& job, const Settings& settings, const Places& places,
                 const std::vector<Entry>& written)
      : job_(job),
        settings_(settings),
        name_(job.name.empty() ? "policyc-job" : job.name),
        rules_(flatten_for_pod(settings, places, written, differences_)),
        policy_(pod_policy_text(rules_)) {
    for (const Rule& rule : settings.network.allow) hosts_.push_back(HostRule::compile(rule));
  }

  KubernetesManifests write() {
    if (job_.pod_only) refuse_what_needs_run();
    KubernetesManifests result{.notices = notices()};
    for (const std::string& notice : result.notices) {
      for (const std::string_view line : split(notice, '\n'))
        result.yaml += cat("# ", escape_for_yaml(std::string(line)), '\n');
    }
    // The Job comes last, so that its pod never exists without the NetworkPolicy.
    result.yaml += cat(runtime_class(), network_policy(), job_.pod_only ? "" : config_map(), job());
    return result;
  }

 private:
  static bool is_by_name(const HostRule& rule) {
    return rule.kind == HostRule::Kind::kName || rule.kind == HostRule::Kind::kSubdomains;
  }

  void refuse_what_needs_run() const {
    std::string list;
    for (const Rule& rule : rules_) {
      const bool is_name = rule.key == "network.allow" && is_by_name(HostRule::compile(rule));
      if (is_name || std::ranges::count(kBeyondAPod, rule.key) > 0) list += "\n  " + cite_for_pod(rule);
    }
    if (list.empty()) return;
    throw Error(cat("with --pod-only, nothing would hold these rules:", list,
                    "\n  remove them and give hosts by address, or choose a class with a Linux kernel, such as Kata"));
  }

  std::vector<std::string> needs() const {
    std::vector<std::string> lines = {
        "a network plugin that enforces NetworkPolicy, and no other policy that opens this pod"};
    if (job_.pod_only) {
      lines.emplace_back("an image with the command, usable by user 65532");
    } else {
      lines.emplace_back("an image with policyc on its PATH and the command, usable by user 65532");
      lines.emplace_back("Linux 5.19 or newer with Landlock, and a default seccomp profile that lets a pod use it");
    }
    if (std::ranges::any_of(
            hosts_, [](const HostRule& rule) { return is_by_name(rule) || rule.kind == HostRule::Kind::kAny; })) {
      lines.emplace_back("DNS from pods labelled k8s-app=kube-dns in kube-system");
    }
    if (const std::set<std::string> keys = credentials(); !keys.empty()) {
      lines.push_back(
          cat("the Secret ", secret_name(), " with the keys ", printable(join({keys.begin(), keys.end()}, ", "))));
    }
    if (!job_.runtime_handler.empty()) {
      lines.push_back(cat("the runtime handler ", job_.runtime_handler, " on its nodes"));
    } else if (!job_.runtime_class.empty()) {
      lines.push_back(cat("the RuntimeClass ", job_.runtime_class, ", and its handler on the nodes"));
    }
    if (const std::optional<Rule>& limit = settings_.limits.processes) {
      lines.push_back(cat("podPidsLimit on the kubelets, for ", cite_for_pod(*limit), ": a manifest cannot set it"));
    }
    for (const Rule& rule : rules_) {
      const bool is_mount = rule.key == "filesystem.allow_write" && rule.text.starts_with('/');
      if (is_mount || rule.key == "filesystem.devices" || rule.key == "network.unix_sockets") {
        lines.push_back(cat("a volume or device for ", cite_for_pod(rule), ", if the command needs it"));
      }
    }
    return lines;
  }

  std::vector<std::string> notices() const {
    std::vector<std::string> differences = differences_;
    if (std::ranges::any_of(hosts_, is_by_name)) {
      differences.emplace_back(
          "a NetworkPolicy cannot name hosts: it opens their ports at every address but metadata and link-local ones, "
          "and policyc's proxy holds the names");
    }
    for (const HostRule& host : hosts_) {
      if (stays_in_pod(host)) differences.push_back(cat(cite_for_pod(host.rule), ": this is the pod's own loopback"));
    }
    for (const Rule& rule : settings_.network.listen) {
      differences.push_back(cat(cite_for_pod(rule), ": no other pod can reach it"));
    }
    if (job_.pod_only) {
      differences.emplace_back(
          "with --pod-only there are no always-protected paths, hidden credential stores, removal of secret variables, "
          "command rules, system call filter of policyc's or denial reports, and all of the home folder is writable");
    }
    std::vector<std::string> result = {"the cluster must provide:\n  " + join(needs(), "\n  ")};
    if (!differences.empty()) result.push_back("in the pod:\n  " + join(differences, "\n  "));
    if (job_.image.empty()) result.emplace_back("the image is a placeholder; give --image");
    if (job_.command.empty()) result.emplace_back("the command is a placeholder; give -- COMMAND...");
    return result;
  }

  std::set<std::string> credentials() const {
    std::set<std::string> names;
    for (const Rule& rule : settings_.network.credentials) names.insert(rule.text);
    return names;
  }

  std::string secret_name() const { return name_ + "-credentials"; }
  /// It is immutable, so another policy gets another name.
  std::string config_map_name() const { return cat(name_, "-policy-", sha256_hex(policy_).substr(0, 10)); }
  std::string labels() const {
    return cat("{app.kubernetes.io/name: policyc, app.kubernetes.io/instance: ", manifest_string(name_), '}');
  }

  std::string head(std::string_view version, std::string_view kind, const std::string& name) const {
    return cat("---\napiVersion: ", version, "\nkind: ", kind, "\nmetadata:\n  name: ", manifest_string(name), '\n',
               job_.name_space.empty() ? "" : cat("  namespace: ", manifest_string(job_.name_space), '\n'),
               "  labels: ", labels(), '\n');
  }

  std::string runtime_class() const {
    if (job_.runtime_handler.empty()) return {};
    return cat("---\napiVersion: node.k8s.io/v1\nkind: RuntimeClass\nmetadata:\n  name: ",
               manifest_string(job_.runtime_class), "\nhandler: ", manifest_string(job_.runtime_handler), '\n');
  }

  std::string network_policy() const {
    return cat(head("networking.k8s.io/v1", "NetworkPolicy", name_),
               "spec:\n  podSelector:\n    matchLabels: ", labels(),
               "\n  policyTypes: [Ingress, Egress]\n  ingress: []\n", pod_egress_yaml(hosts_));
  }

  std::string config_map() const {
    constexpr size_t kLargestConfigMap = size_t{1} << 20;
    if (policy_.size() > kLargestConfigMap) throw Error("the policy is larger than the 1 MiB that a ConfigMap holds");
    std::string yaml = head("v1", "ConfigMap", config_map_name()) + "immutable: true\ndata:\n  policy.toml: |\n";
    for (const std::string_view line : split(policy_, '\n')) yaml += cat("    ", line, '\n');
    return yaml;
  }

  std::string command() const {
    std::vector<std::string> words;
    if (!job_.pod_only)
      words = {"policyc", "run", "--policy", "/policy/policy.toml", "--workspace", "/workspace", "--"};
    std::ranges::transform(job_.command, std::back_inserter(words), unexpanded_by_kubelet);
    if (job_.command.empty()) words.emplace_back(kPlaceholderCommand);
    return manifest_list(words);
  }

  std::string variables() const {
    std::map<std::string, std::string> values(std::begin(kPodVariables), std::end(kPodVariables));
    for (const Rule& rule : rules_) {
      if (!job_.pod_only || rule.key != "environment.set") continue;
      const size_t equals = rule.text.find('=');
      values[rule.text.substr(0, equals)] = unexpanded_by_kubelet(rule.text.substr(equals + 1));
    }
    std::string yaml = "          env:\n";
    for (const auto& [name, value] : values) {
      yaml += cat("            - {name: ", manifest_string(name), ", value: ", manifest_string(value), "}\n");
    }
    for (const std::string& name : credentials()) {
      yaml += cat("            - name: ", manifest_string(name),
                  "\n              valueFrom: {secretKeyRef: {name: ", manifest_string(secret_name()),
                  ", key: ", manifest_string(name), "}}\n");
    }
    return yaml;
  }

  std::string volumes() const {
    const bool is_sealed = job_.pod_only && settings_.filesystem.read_only;
    std::string mounts = cat("          volumeMounts:\n            - {name: workspace, mountPath: /workspace",
                             is_sealed ? ", readOnly: true" : "", "}\n",
                             "            - {name: home, mountPath: /home/agent}\n"
                             "            - {name: tmp, mountPath: /tmp}\n");
    std::string list = "      volumes:\n";
    for (const char* name : {"workspace", "home", "tmp"}) list += cat("        - {name: ", name, ", emptyDir: {}}\n");
    if (job_.pod_only) return mounts + list;
    return cat(mounts, "            - {name: policy, mountPath: /policy, readOnly: true}\n", list,
               "        - {name: policy, configMap: {name: ", manifest_string(config_map_name()), "}}\n");
  }

  std::string job() const {
    std::string yaml = head("batch/v1", "Job", name_) + "spec:\n  backoffLimit: 0\n";
    if (const std::optional<Rule>& timeout = settings_.limits.timeout) {
      yaml += cat("  activeDeadlineSeconds: ", (parse_timeout(timeout->text).value() + 999) / 1000, '\n');
    }
    yaml += cat("  template:\n    metadata:\n      labels: ", labels(), "\n    spec:\n");
    if (!job_.runtime_class.empty()) yaml += cat("      runtimeClassName: ", manifest_string(job_.runtime_class), '\n');
    yaml +=
        cat(kRestrictedPod, "          image: ", manifest_string(job_.image.empty() ? kPlaceholderImage : job_.image),
            "\n          command: ", command(), '\n', variables());
    if (const std::optional<Rule>& memory = settings_.limits.memory) {
      yaml += cat("          resources: {limits: {memory: \"", parse_memory(memory->text).value(), "\"}}\n");
    }
    return yaml + volumes();
  }

  const KubernetesJob& job_;
  const Settings& settings_;
  std::string name_;
  std::vector<std::string> differences_;
  Rules rules_;
  std::string policy_;
  std::vector<HostRule> hosts_;
};

}  // namespace

KubernetesManifests kubernetes_manifests(const KubernetesJob& job, const Settings& settings, const Places& places,
                                         const std::vector<Entry>& written) {
  require_valid_job(job);
  return ManifestWriter(job, settings, places, written).write();
}

}  // namespace policyc
