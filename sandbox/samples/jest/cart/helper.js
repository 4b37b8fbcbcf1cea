function net() { return 100; }

module.exports = { net };
