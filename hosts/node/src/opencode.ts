/** The entry point that OpenCode looks for. It refuses a default export that is a function. */

import plugin from "./index.js";

export default { ...plugin };
