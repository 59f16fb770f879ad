import { LIBRARIES } from "./libraries.ts";

/**
 * The Ruby program that renders every template of a request. It is a string so that it survives bundling. The request
 * follows it as base64 JSON, and the reply is JSON on stdout: `{ bindings: [error], templates: [{ text } or error] }`.
 */
export const DRIVER = String.raw`${LIBRARIES}
module Tiderun
  # Its message is ours, and safe to show.
  class Fault < StandardError; end

  # Dates and symbols stay the strings that they are to Kubernetes.
  class Scanner < Psych::ScalarScanner
    def tokenize(text)
      super
    rescue Psych::DisallowedClass
      text
    end
  end

  def self.value_of(document)
    classes = Psych::ClassLoader::Restricted.new([], [])
    Psych::Visitors::ToRuby.new(Scanner.new(classes), classes).accept(document)
  end

  def self.merge(old, new)
    old.is_a?(Hash) && new.is_a?(Hash) ? old.merge(new) { |_, a, b| merge(a, b) } : new
  end

  def self.read_binding(format, text)
    values = format == "json" ? JSON.parse(text) : (document = Psych.parse(text)) && value_of(document)
    raise Fault, "Bindings must map names to values" unless values.is_a?(Hash)
    bad = values.keys.index { |name| !name.is_a?(String) || !name.match?(/\A[[:lower:]_][[:word:]]*\z/) }
    raise Fault, "Name #{bad + 1} cannot be a Ruby variable: use letters, digits and _, and start in lower case" if bad
    values
  end

  # What a template's code sees as self.
  class Scope
    def initialize(renderer); @renderer = renderer; end
    def partial(name, locals = {}); @renderer.partial(name, locals); end
    def inspect; "template"; end
  end

  class Renderer
    DEEPEST = 100

    def initialize(variables, folders)
      @variables, @folders, @files, @depth = variables, folders, [], 0
    end

    def render(text, file, locals = {})
      @files |= [file]
      scope = Scope.new(self).empty_binding
      @variables.merge(locals).each { |name, value| scope.local_variable_set(name, value) }
      template = ERB.new(text.gsub("\r\n", "\n"), trim_mode: "-")
      template.filename = file
      template.result(scope)
    end

    def partial(name, locals)
      raise Fault, "Partials are nested more than #{DEEPEST} deep" if (@depth += 1) > DEEPEST
      paths = @folders.product(%w[yaml yml]).map { |folder, suffix| File.join(folder, "#{name}.#{suffix}.erb") }
      file = paths.find { |path| File.file?(path) }
      raise Fault, "There is no partial #{name} in #{@folders.join(", ")}" unless file
      source = File.read(file, mode: "rb:BOM|UTF-8").encode("UTF-8")
      raise Fault, "The partial #{file} is not UTF-8 text" unless source.valid_encoding?
      arguments = locals.transform_keys(&:to_s).merge("locals" => locals.transform_keys(&:to_sym))
      splice(render(source, file, arguments), file)
    ensure
      @depth -= 1
    end

    # As one line of JSON, a partial fits at any indentation.
    def splice(text, file)
      documents = Psych.parse_stream(text).children
      documents.size == 1 && documents[0].implicit ? JSON.generate(Tiderun.value_of(documents[0])) : text
    rescue Psych::SyntaxError => error
      raise Fault, "The partial #{file} does not give valid YAML: #{error.problem}, on line #{error.line} of its output"
    end

    # The template lines that led to an error, innermost first.
    def trail(error)
      lines = (error.is_a?(SyntaxError) ? error.message.lines.first(1) : []) + Array(error.backtrace)
      lines.map { |line| line.scrub[/\A(#{Regexp.union(@files)}):\d+/] }.compact.uniq
    end
  end

  def self.strings_in(value)
    value = value.values if value.is_a?(Hash)
    value.is_a?(Array) ? value.flat_map { |item| strings_in(item) } : [value.to_s]
  end

  # Ruby's own messages quote values and source lines, so only those known to be harmless are passed on.
  def self.describe(error, variables)
    return error.message if error.is_a?(Fault)
    message = case error
      when SyntaxError then "The Ruby code is not valid"
      when NoMethodError then "There is no method #{error.name} here, or it was called on nil"
      when NameError then "#{error.name} is not defined"
      when KeyError then error.message.start_with?("key not found") ? error.message : "A key is missing"
      when LoadError, SystemCallError, ZeroDivisionError then error.message
      else error.instance_of?(RuntimeError) ? error.message : "Ruby raised #{error.class}"
    end
    return message if error.is_a?(NameError) || error.is_a?(SyntaxError)
    secrets = strings_in(variables).select { |text| text.size >= 4 } + ENV.values.select { |text| text.size >= 8 }
    secrets.sort_by { |text| -text.size }.reduce(message.b) { |text, secret| text.gsub(secret.b, "***") }.force_encoding("UTF-8").scrub
  end

  # Whether the error is one that ActiveSupport, which is missing, may cure.
  def self.lacks_active_support?(error)
    return false if HAS_ACTIVE_SUPPORT
    return error.message.include?("active_support") if error.is_a?(LoadError)
    error.is_a?(NoMethodError) || (error.is_a?(NameError) && error.name.to_s.match?(/ActiveSupport|IndifferentAccess/))
  end

  def self.render(template, variables)
    renderer = Renderer.new(template["variables"].merge(variables), template["partials"])
    text = renderer.render(template["text"], template["name"]).to_s.dup.force_encoding("UTF-8")
    raise Fault, "The template's output is not UTF-8 text" unless text.valid_encoding?
    { text: text }
  rescue Exception => error
    { message: describe(error, variables), trail: renderer.trail(error), lacksActiveSupport: lacks_active_support?(error) }
  end

  def self.run(request)
    variables, faults = {}, []
    request["bindings"].each do |item|
      variables = merge(variables, read_binding(item["format"], item["text"]))
    rescue Psych::SyntaxError => error
      faults << { message: "Not valid YAML: #{error.problem}", trail: ["#{item["source"]}:#{error.line}"] }
    rescue StandardError, SystemStackError => error
      faults << { message: error.is_a?(Fault) ? error.message : "Not valid #{item["format"].upcase}", trail: [item["source"]] }
    end
    { bindings: faults, templates: faults.empty? ? request["templates"].map { |template| render(template, variables) } : [] }
  end
end

# Defined out here, so that a template's constants are looked up as in any script.
Tiderun::Scope.class_eval { def empty_binding; binding; end }

STDOUT.dup.then do |reply|
  STDOUT.reopen(File::NULL) # A template's puts must not spoil the reply.
  reply.binmode.write(JSON.generate(Tiderun.run(JSON.parse(DATA.read.unpack1("m").force_encoding("UTF-8")))))
  reply.close
end
__END__
`;
