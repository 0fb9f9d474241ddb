(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @class
(type_alias_statement left: (_) @name) @type
(assignment left: (identifier) @name) @variable
(assignment left: (pattern_list (identifier) @name)) @variable

(import_statement name: [(dotted_name) @from (aliased_import name: (_) @from)] @clause) @import
(import_from_statement module_name: (_) @from) @import
