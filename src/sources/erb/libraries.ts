/** The parts of ActiveSupport's `core_ext` that are loaded. `object/json` is not, since it changes what `to_json` prints. */
const CORE_EXTENSIONS = `array date date_time enumerable hash integer numeric range string time
  object/acts_like object/blank object/deep_dup object/inclusion object/to_query object/try`;

/** The Ruby code that loads what krane's templates can use without a `require`. */
export const LIBRARIES = String.raw`
%w[date digest erb fileutils json pathname securerandom set shellwords time uri yaml].each { |library| require library }

{ CSV: "csv", Open3: "open3", OpenSSL: "openssl", OpenStruct: "ostruct", Tempfile: "tempfile", Zlib: "zlib" }
  .each { |name, library| autoload(name, library) }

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

# Most templates use none of ActiveSupport, so its absence is reported only by one that fails.
HAS_ACTIVE_SUPPORT = begin
  require "logger" # ActiveSupport before 7.1 uses it, and does not load it.
  require "active_support"
  %w[${CORE_EXTENSIONS}].each { |part| require "active_support/core_ext/#{part}" }
  true
rescue LoadError
  false
end
`;
