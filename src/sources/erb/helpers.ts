/**
 * The Ruby helpers that krane's templates can use without a `require`, ActiveSupport's most used methods among them.
 */
export const HELPERS = String.raw`
%w[date digest erb json securerandom set time yaml].each { |library| require library }

begin
  require "base64"
rescue LoadError # A gem since Ruby 3.4.
  module Base64
    module_function
    def encode64(bytes); [bytes].pack("m"); end
    def decode64(text); text.unpack1("m"); end
    def strict_encode64(bytes); [bytes].pack("m0"); end
    def strict_decode64(text); text.unpack1("m0"); end
  end
end

class Object
  def blank?; respond_to?(:empty?) ? !!empty? : !self; end
  def present?; !blank?; end
  def presence; self if present?; end
end

class String
  def blank?; match?(/\A[[:space:]]*\z/); end
  def squish; gsub(/[[:space:]]+/, " ").strip; end
  def indent(amount, with = " "); gsub(/^(?!$)/, with * amount); end
  def dasherize; tr("_", "-"); end
  def demodulize; split("::").last.to_s; end
  def humanize; sub(/\A_+/, "").delete_suffix("_id").tr("_", " ").capitalize; end
  def titleize; underscore.humanize.gsub(/\b(?<!\w')[a-z]/, &:upcase); end
  def underscore; gsub("::", "/").gsub(/(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-z\d])(?=[A-Z])/, "_").tr("-", "_").downcase; end

  def camelize(first = :upper)
    joined = gsub(/(?:_|(\/))([a-z\d]*)/i) { ($1 ? "::" : "") + $2.capitalize }
    joined.sub(/\A./) { |letter| first == :lower ? letter.downcase : letter.upcase }
  end

  def parameterize(separator: "-")
    unicode_normalize(:nfkd).gsub(/\p{Mn}/, "").downcase.scan(separator == "-" ? /[a-z\d_]+/ : /[a-z\d_-]+/).join(separator)
  end

  def pluralize(count = nil)
    return dup if count == 1 || empty?
    return self + "es" if match?(/(x|ch|ss|sh|status|alias|bus)\z/i)
    end_with?("s") ? dup : sub(/(?<=[^aeiouy])y\z/i, "ie") + "s"
  end

  def singularize
    return chomp("es") if match?(/(x|ch|ss|sh|status|alias|bus)es\z/i)
    match?(/(ss|status|alias|bus)\z/i) ? dup : sub(/(?<=[^aeiouy])ies\z/i, "y").chomp("s")
  end
end

class Numeric
  { second: 1, minute: 60, hour: 3600, day: 86_400, week: 604_800 }.each do |unit, seconds|
    [unit, "#{unit}s"].each { |name| define_method(name) { self * seconds } }
  end
  def ago; Time.now - self; end
  def from_now; Time.now + self; end
end
`;
