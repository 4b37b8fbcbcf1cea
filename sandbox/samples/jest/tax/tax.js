function rate() { return 20; }

module.exports = { rate };
