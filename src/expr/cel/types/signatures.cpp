#include "src/expr/cel/types/signatures.h"

namespace keelson::cel {
namespace {

// The order of a function's overloads counts, as the first that fits settles the type of an empty
// list. A name that begins with "@" is the checker's own, for a macro.
constexpr std::string_view kOperatorSignatures = R"(
_?_:_(bool, A, A) A
!_(bool) bool
-_($) $ for double int
_==_|_!=_(A, A) bool
_<_|_<=_|_>_|_>=_($, $) bool for bool int uint double string bytes timestamp duration
_<_|_<=_|_>_|_>=_(int, $) bool for double uint
_<_|_<=_|_>_|_>=_(uint, $) bool for double int
_<_|_<=_|_>_|_>=_(double, $) bool for int uint
_+_($, $) $ for bytes double duration int list(A) string uint
_+_(duration, timestamp) timestamp
_+_|_-_(timestamp, duration) timestamp
_-_($, $) $ for double duration int uint
_-_(timestamp, timestamp) duration
_*_|_/_($, $) $ for double int uint
_%_($, $) $ for int uint
@in(A, list(A)) bool
@in(A, map(A, B)) bool
_[_](list(A), int) A
_[_](map(A, B), A) B
_[?_](list(A), int) optional_type(A)
_[?_](map(A, B), A) optional_type(B)
_[_]|_[?_](optional_type(list(A)), int) optional_type(A)
_[_]|_[?_](optional_type(map(A, B)), A) optional_type(B)
@sortBy(list(A), $) list(A) for int uint double bool duration timestamp string bytes
@transformMapEntry(map(A, B)) map(A, B)
)";

constexpr std::string_view kLanguageSignatures = R"(
dyn(A) dyn
type(A) type(A)
bool($) bool for bool string
bytes($) bytes for bytes string
double($) double for double int string uint
duration($) duration for duration string
int($) int for int double duration string timestamp uint
uint($) uint for uint double int string
string($) string for string bool bytes double duration int timestamp uint net.IP net.CIDR
timestamp($) timestamp for timestamp int string
size|.size($) int for bytes list(A) map(A,B) string
matches|.matches|.contains|.startsWith|.endsWith(string, string) bool
.getFullYear|.getMonth|.getDate|.getDayOfMonth|.getDayOfWeek|.getDayOfYear($) int for timestamp timestamp,string
.getHours|.getMinutes|.getSeconds|.getMilliseconds($) int for timestamp timestamp,string duration
optional.of|optional.ofNonZeroValue(A) optional_type(A)
optional.none() optional_type(A)
optional.unwrap|.unwrapOpt(list(optional_type(A))) list(A)
.hasValue(optional_type(A)) bool
.value(optional_type(A)) A
.or(optional_type(A), optional_type(A)) optional_type(A)
.orValue(optional_type(A), A) A
.first|.last(list(A)) optional_type(A)
.charAt|.substring(string, int) string
.substring(string, int, int) string
.indexOf|.lastIndexOf($) int for string,string string,string,int list(A),A
.lowerAscii|.upperAscii|.trim|strings.quote(string) string
.replace|regex.replace($) string for string,string,string string,string,string,int
.split|.findAll($) list(string) for string,string string,string,int
.find(string, string) string
.join($) string for list(string) list(string),string
.format(string, list(dyn)) string
regex.extract(string, string) optional_type(string)
regex.extractAll(string, string) list(string)
base64.encode(bytes) string
base64.decode(string) bytes
sets.contains|sets.equivalent|sets.intersects(list(A), list(A)) bool
lists.range(int) list(int)
.distinct|.reverse(list(A)) list(A)
.includes(dyn, dyn) bool
.slice(list(A), int, int) list(A)
.flatten(list(list(A))) list(A)
.flatten(list(dyn), int) list(dyn)
.sort(list($)) list($) for int uint double bool duration timestamp string bytes
.isSorted(list($)) bool for int uint double bool duration timestamp string bytes
.min|.max(list($)) $ for int uint double bool duration timestamp string bytes
.sum(list($)) $ for int uint double duration
math.least|math.greatest|math.abs|math.sign($) $ for double int uint
math.least|math.greatest(list($)) $ for double int uint
math.least|math.greatest($, $) $ for double int uint
math.least|math.greatest($) dyn for int,uint int,double double,int double,uint uint,int uint,double
math.ceil|math.floor|math.round|math.trunc(double) double
math.isNaN|math.isInf|math.isFinite(double) bool
math.sqrt($) double for double int uint
math.bitAnd|math.bitOr|math.bitXor($, $) $ for int uint
math.bitNot($) $ for int uint
math.bitShiftLeft|math.bitShiftRight($, int) $ for int uint
)";

constexpr std::string_view kKubernetesSignatures = R"(
isQuantity|isSemver|isURL|isIP|isCIDR|ip.isCanonical(string) bool
quantity(string) kubernetes.Quantity
sign|.asInteger(kubernetes.Quantity) int
.isInteger(kubernetes.Quantity) bool
.asApproximateFloat(kubernetes.Quantity) double
.add|.sub(kubernetes.Quantity, $) kubernetes.Quantity for kubernetes.Quantity int
.isLessThan|.isGreaterThan($, $) bool for kubernetes.Quantity kubernetes.Semver
.compareTo($, $) int for kubernetes.Quantity kubernetes.Semver
semver($) kubernetes.Semver for string string,bool
isSemver(string, bool) bool
.major|.minor|.patch(kubernetes.Semver) int
url(string) kubernetes.URL
.getScheme|.getHost|.getHostname|.getPort|.getEscapedPath(kubernetes.URL) string
.getQuery(kubernetes.URL) map(string, list(string))
ip(string) net.IP
.family(net.IP) int
.isUnspecified|.isLoopback|.isLinkLocalUnicast|.isLinkLocalMulticast|.isGlobalUnicast(net.IP) bool
cidr(string) net.CIDR
.containsIP(net.CIDR, $) bool for string net.IP
.containsCIDR(net.CIDR, $) bool for string net.CIDR
.masked(net.CIDR) net.CIDR
.ip(net.CIDR) net.IP
.prefixLength(net.CIDR) int
format.named(string) optional_type(kubernetes.NamedFormat)
format.$() kubernetes.NamedFormat for dns1123Label dns1123Subdomain dns1035Label qualifiedName
format.$Prefix() kubernetes.NamedFormat for dns1123Label dns1123Subdomain dns1035Label
format.$() kubernetes.NamedFormat for labelValue uri uuid byte date datetime
.validate(kubernetes.NamedFormat, string) optional_type(list(string))
)";

}  // namespace

const Declarations& library_declarations() {
  static const Declarations kAll = [] {
    Declarations all;
    for (const auto lines : {kOperatorSignatures, kLanguageSignatures, kKubernetesSignatures})
      all.add_functions(lines);
    all.variables = Declarations::parse_types(
        "list type(list(dyn)); map type(map(dyn, dyn)); optional_type type(optional_type(dyn));"
        "google.protobuf.Timestamp type(timestamp); google.protobuf.Duration type(duration)");
    for (const char* name : {"bool", "int", "uint", "double", "string", "bytes", "null_type",
                             "type", "net.IP", "net.CIDR"}) {
      all.variables.emplace(name, Type{"type", {Type{name}}});
    }
    all.objects["JSONPatch"] =
        Declarations::parse_types("op string; path string; from string; value dyn");
    return all;
  }();
  return kAll;
}

}  // namespace keelson::cel
