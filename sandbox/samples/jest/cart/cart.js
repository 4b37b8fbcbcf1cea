const { rate } = require("../tax/tax");

function total(net) { return net + (net * rate()) / 100; }

function label(name) { return `${name.trim()}!`; }

function count(pairs) { return pairs * 2; }

module.exports = { total, label, count };
