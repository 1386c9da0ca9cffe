// The gallery's page.
import { installBulk } from "./bulk.js";
import { installCommands } from "./commands.js";
import { installHistogram } from "./histogram.js";
import { installMenus } from "./menus.js";
import { installNews } from "./news.js";
import { installPictures } from "./pictures.js";
import { installSavedViews } from "./saved-views.js";

installMenus();
installHistogram();
installNews();
installPictures();
installBulk();
installSavedViews();
installCommands({ filter: () => document.getElementById("where").focus() });
